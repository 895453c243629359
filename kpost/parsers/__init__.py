"""One module per format: recognise it by content, then turn a stream into records."""
