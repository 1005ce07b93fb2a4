"""Compare the arms of a study, from their stored predictions."""
