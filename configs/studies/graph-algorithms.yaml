title: OOD algorithms on whole graphs
datasets: [BACE, BBBP, NCI1]
backbones: [GIN]
algorithms: [ERM, IRM, VREx, GroupDRO, Mixup, Coral, DANN, GSAT, DIR, CIGA]
settings: {dim_hidden: 64, max_epoch: 30, train_bs: 64, select: ood_val}
baseline: ERM
runs: 3
