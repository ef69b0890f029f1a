"""`--dry-run` rehearses each method on a few questions, with a stand-in for the model, and scales that up."""
