"""From a trained model to outputs and scores. Training, `predict` and studies all come through here."""
