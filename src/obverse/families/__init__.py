"""One file per family. A family says what φ is, and what p(x | class) naive Bayes assumes."""
