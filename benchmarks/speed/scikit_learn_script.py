"""What `obverse train tickets.csv --target team --method lr -o MODEL` does, in scikit-learn."""

import pickle
import sys
from pathlib import Path

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

tickets = pd.read_csv(sys.argv[1])
encoder = make_column_transformer(
    (CountVectorizer(), "message"),
    (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["days_as_customer"]),
    (OneHotEncoder(handle_unknown="ignore"), ["plan"]),
)
model = make_pipeline(encoder, LogisticRegression()).fit(tickets, tickets["team"])
Path(sys.argv[2]).write_bytes(pickle.dumps(model))
