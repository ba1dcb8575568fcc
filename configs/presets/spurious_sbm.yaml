# Chosen on OOD validation; results/README.md has the grid.
- when: {dataset: SpuriousSBM, ood_alg: VREx}
  ood: {ood_param: 100, warmup: 0.1}
- when: {dataset: SpuriousSBM, ood_alg: IRM}
  ood: {ood_param: 1000, warmup: 0.25}
