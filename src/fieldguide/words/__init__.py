"""Score a text by its words, and find the point of a long one. docs/words.md explains both."""
