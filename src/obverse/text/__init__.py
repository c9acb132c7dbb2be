"""From documents to numbered terms.

documents.py takes UTF-8 from Arrow or from a list, and unicode.py rewrites whatever is not ASCII.
tokens.py cuts it into tokens, grams.py lists the terms that they make, and table.py numbers those.
counts.py, bags.py and spans.py each do one thing with the numbers, and vocabulary.py keeps them.
"""
