# The DGAT paper's backbones, with what its authors' code fixes for two of them.
backbones:
  - GCN-
  - SGC
  - APPNP
  - {backbone: GAT, model.activation: elu}
  - GraphSAGE
  - {backbone: GPRGNN, model_layer: 10}
  - DGAT
