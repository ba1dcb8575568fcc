from good_backbones.testing import parametrize_with_checks


@parametrize_with_checks("MyGIN", "ResidualMean", "StateDecay", "Centre", "RiskRange", "Ring")
def test_contract(check):
    check()
