"""The model heads. Each is one prediction task, trained and promoted independently."""
