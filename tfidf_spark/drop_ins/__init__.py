"""scikit-learn's text classes on our kernels. TfidfVectorizer is in `vectorizer.py`, where pickles look for it."""
