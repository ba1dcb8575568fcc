"""`goodb fit`: a policy that trains candidates, combines them and adapts them, without target labels."""
