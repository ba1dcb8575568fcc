# The settings of the GOOD benchmark (Gui et al. 2022), for any backbone.
# GOOD's mile_stones lie at or past its last epoch, so the rate never drops and none are set here.

- when: {dataset: &good [GOODCora, GOODArxiv, GOODTwitch, GOODWebKB, GOODCBAS]}
  model: {model_layer: 3, dim_hidden: 300, dropout_rate: 0.5}
  train: {optimizer: adam, lr: 0.001, weight_decay: 0, max_epoch: 100, train_bs: 4096, num_steps: 10}
- {when: {dataset: GOODArxiv}, train: {num_steps: 100}}
- {when: {dataset: GOODTwitch}, train: {train_bs: 2048}}
- {when: {dataset: GOODCBAS}, train: {lr: 0.003, max_epoch: 200, train_bs: 1000}}

- when: {dataset: *good, ood_alg: EERM}
  train: {lr: 0.005}
  ood: {rising: true, views: 10, editor_steps: 1}
- {when: {dataset: GOODArxiv, ood_alg: EERM}, train: {lr: 0.001}, ood: {views: 5}}
- {when: {dataset: GOODCora, shift_type: covariate, ood_alg: EERM}, train: {max_epoch: 50}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: EERM}, train: {max_epoch: 50}}

# Each algorithm's strength. Without a shift, and for EERM on GOODArxiv's degree, the algorithm's default holds.

- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 10}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 0.0001}}
- when: {dataset: GOODCora, domain: word, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 1, flips: 2, editor_lr: 0.005}

- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 10}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 2}}
- {when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODCora, domain: word, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 3, flips: 1, editor_lr: 0.001}

- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 10}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 1}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODCora, domain: degree, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 3, flips: 2, editor_lr: 0.005}

- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 10}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 10}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 2}}
- {when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}
- when: {dataset: GOODCora, domain: degree, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 3, flips: 1, editor_lr: 0.001}

- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}
- when: {dataset: GOODArxiv, domain: time, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 1, flips: 1, editor_lr: 0.0005}

- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}
- when: {dataset: GOODArxiv, domain: time, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 1, flips: 1, editor_lr: 0.0005}

- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 2}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}

- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 1}}
- {when: {dataset: GOODArxiv, domain: degree, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}

- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 10}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODTwitch, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 1, flips: 2, editor_lr: 0.01}

- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODTwitch, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}
- when: {dataset: GOODTwitch, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 3, flips: 1, editor_lr: 0.005}

- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 10}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 1}}
- {when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-6}}
- when: {dataset: GOODWebKB, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 3, flips: 2, editor_lr: 0.001}

- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 1}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODWebKB, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODWebKB, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 3, flips: 1, editor_lr: 0.005}

- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: IRM}, ood: {ood_param: 10}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: GroupDRO}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: Coral}, ood: {ood_param: 0.01}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: DANN}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: Mixup}, ood: {ood_param: 0.4}}
- {when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODCBAS, shift_type: covariate, ood_alg: EERM}
  ood: {ood_param: 1, flips: 2, editor_lr: 0.005}

- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: IRM}, ood: {ood_param: 1}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: VREx}, ood: {ood_param: 100}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: GroupDRO}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: Coral}, ood: {ood_param: 0.001}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: DANN}, ood: {ood_param: 0.1}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: Mixup}, ood: {ood_param: 2}}
- {when: {dataset: GOODCBAS, shift_type: concept, ood_alg: SRGNN}, ood: {ood_param: 1.0e-5}}
- when: {dataset: GOODCBAS, shift_type: concept, ood_alg: EERM}
  ood: {ood_param: 1, flips: 1, editor_lr: 0.01}
