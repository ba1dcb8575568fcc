from good_backbones.testing import parametrize_with_checks


@parametrize_with_checks(
    "MyGIN",
    "ResidualMean",
    "StateDecay",
    "Centre",
    "RiskRange",
    "Ring",
    "SparseGates",
    "Recentre",
    "brier",
    "RandomParts",
    "counts",
    "NearestMean",
)
def test_contract(check):
    check()
