# Appendix A.4 of the DGAT paper: the settings of its section 3, the same for every backbone.
includes: [good-splits.yaml]
baseline: GCN
overrides:
  - when: {dataset: [GOOD-Cora degree covariate, GOOD-Cora degree concept, GOOD-Twitch covariate]}
    model: {dim_hidden: 200, model_layer: 2}
  - {when: {dataset: GOOD-Cora word covariate}, model_layer: 2}
  - {when: {dataset: GOOD-Cora word concept}, model_layer: 1}
  - when:
      dataset: [GOOD-Arxiv time covariate, GOOD-Arxiv time concept, GOOD-Arxiv degree covariate, GOOD-Arxiv degree concept]
    dropout_rate: 0.2
  - {when: {dataset: GOOD-WebKB concept}, model_layer: 1, lr: 0.005}
