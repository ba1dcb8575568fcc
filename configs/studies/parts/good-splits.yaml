# The eleven GOOD splits of the DGAT paper, which chooses epochs and settings on ID validation.
runs: 10
settings: {select: id_val}
datasets:
  - {label: GOOD-Cora word covariate, dataset: GOODCora, domain: word, shift_type: covariate}
  - {label: GOOD-Cora degree covariate, dataset: GOODCora, domain: degree, shift_type: covariate}
  - {label: GOOD-Arxiv time covariate, dataset: GOODArxiv, domain: time, shift_type: covariate}
  - {label: GOOD-Arxiv degree covariate, dataset: GOODArxiv, domain: degree, shift_type: covariate}
  - {label: GOOD-Twitch covariate, dataset: GOODTwitch, domain: language, shift_type: covariate}
  - {label: GOOD-Cora word concept, dataset: GOODCora, domain: word, shift_type: concept}
  - {label: GOOD-Cora degree concept, dataset: GOODCora, domain: degree, shift_type: concept}
  - {label: GOOD-Arxiv time concept, dataset: GOODArxiv, domain: time, shift_type: concept}
  - {label: GOOD-Arxiv degree concept, dataset: GOODArxiv, domain: degree, shift_type: concept}
  - {label: GOOD-Twitch concept, dataset: GOODTwitch, domain: language, shift_type: concept}
  - {label: GOOD-WebKB concept, dataset: GOODWebKB, domain: university, shift_type: concept}
