"""What a few labels from the target give: estimates, a correction and conformal sets. All of it works on arrays."""
