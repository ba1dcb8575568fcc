# The 25 tasks with a real shift: the structural splits of Bazhenov et al. 2023 on six graphs, the six ArnetMiner pairs
# and PubMed by year. CoauthorPhysics is left out, as a check on what was developed here.
datasets:
  - {label: CoraML popularity, dataset: CoraML, domain: popularity}
  - {label: CoraML locality, dataset: CoraML, domain: locality}
  - {label: CoraML density, dataset: CoraML, domain: density}
  - {label: CiteSeer popularity, dataset: CiteSeer, domain: popularity}
  - {label: CiteSeer locality, dataset: CiteSeer, domain: locality}
  - {label: CiteSeer density, dataset: CiteSeer, domain: density}
  - {label: PubMed popularity, dataset: PubMed, domain: popularity}
  - {label: PubMed locality, dataset: PubMed, domain: locality}
  - {label: PubMed density, dataset: PubMed, domain: density}
  - {label: Photo popularity, dataset: Photo, domain: popularity}
  - {label: Photo locality, dataset: Photo, domain: locality}
  - {label: Photo density, dataset: Photo, domain: density}
  - {label: Computers popularity, dataset: Computers, domain: popularity}
  - {label: Computers locality, dataset: Computers, domain: locality}
  - {label: Computers density, dataset: Computers, domain: density}
  - {label: CoauthorCS popularity, dataset: CoauthorCS, domain: popularity}
  - {label: CoauthorCS locality, dataset: CoauthorCS, domain: locality}
  - {label: CoauthorCS density, dataset: CoauthorCS, domain: density}
  - {label: ACMv9 to Citationv1, dataset: ArnetMiner, dataset.source: ACMv9, dataset.target: Citationv1}
  - {label: ACMv9 to DBLPv7, dataset: ArnetMiner, dataset.source: ACMv9, dataset.target: DBLPv7}
  - {label: Citationv1 to ACMv9, dataset: ArnetMiner, dataset.source: Citationv1, dataset.target: ACMv9}
  - {label: Citationv1 to DBLPv7, dataset: ArnetMiner, dataset.source: Citationv1, dataset.target: DBLPv7}
  - {label: DBLPv7 to ACMv9, dataset: ArnetMiner, dataset.source: DBLPv7, dataset.target: ACMv9}
  - {label: DBLPv7 to Citationv1, dataset: ArnetMiner, dataset.source: DBLPv7, dataset.target: Citationv1}
  - {label: PubMed year, dataset: PubMed, domain: year}
