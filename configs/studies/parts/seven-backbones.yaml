# The DGAT paper's backbones, with what its authors' code fixes for two of them.
backbones:
  - GCN-
  - SGC
  - APPNP
  - {label: GAT, backbone: GAT, model.activation: elu}
  - GraphSAGE
  - {label: GPRGNN, backbone: GPRGNN, model_layer: 10}
  - DGAT
