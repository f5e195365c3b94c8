"""What the tokenizers and BM25 gain, on labelled data in Parquet.

python -m benchmarks.quality xquad DOCUMENTS QUESTIONS      (id, text, label = language; text, label, doc_id)
python -m benchmarks.quality reviews REVIEWS                (text, label)
python -m benchmarks.quality scifact DOCUMENTS QUERIES QRELS   (id, text; id, text; query_id, doc_id)
"""

import sys
import tempfile
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from tfidf_spark import TfidfVectorizer, build_index


def xquad(documents_file: str, questions_file: str) -> None:
    """The share of questions whose nearest paragraph by cosine is their own."""
    all_documents, all_questions = pd.read_parquet(documents_file), pd.read_parquet(questions_file)
    for language, tokenizer in [
        ("hi", None),
        ("hi", "unicode"),
        *product(["zh"], [None, "zh", "cjk"]),
        ("th", None),
        ("th", "cjk"),
    ]:
        documents, questions = (table[table["label"] == language] for table in (all_documents, all_questions))
        vectorizer = TfidfVectorizer(tokenizer=tokenizer)
        paragraphs = vectorizer.fit_transform(documents["text"])
        scores = (vectorizer.transform(questions["text"]) @ paragraphs.T).toarray()
        right = documents["id"].to_numpy()[scores.argmax(1)] == questions["doc_id"].to_numpy()
        print(language, tokenizer or "default", f"{np.mean(right & scores.any(1)):.1%}")


def reviews(reviews_file: str) -> None:
    """The accuracy of logistic regression, trained on 40,000 seeded reviews and tested on 10,000 others."""
    sample = pd.read_parquet(reviews_file).sample(50_000, random_state=0)
    train, test = sample[:40_000], sample[40_000:]
    for tokenizer in (None, "ko", "cjk"):
        vectorizer = TfidfVectorizer(tokenizer=tokenizer)
        classifier = LogisticRegression(max_iter=1000).fit(vectorizer.fit_transform(train["text"]), train["label"])
        accuracy = classifier.score(vectorizer.transform(test["text"]), test["label"])
        print(tokenizer or "default", f"{accuracy:.1%}", f"{len(vectorizer.vocabulary_):,} terms")


def scifact(documents_file: str, queries_file: str, qrels_file: str) -> None:
    """nDCG@10 of `search`."""
    queries, relevant = (
        pd.read_parquet(queries_file),
        pd.read_parquet(qrels_file).groupby("query_id")["doc_id"].agg(set),
    )
    discounts, scores = 1 / np.log2(np.arange(2, 12)), []
    with tempfile.TemporaryDirectory() as folder:
        index = build_index(documents_file, folder, stop_words="english", stemmer="english", k1=0.9, b=0.4)
        for id, hits in zip(queries["id"], index.search_many(queries["text"]), strict=True):
            gain = sum(discounts[rank] for rank, hit in enumerate(hits) if hit["id"] in relevant[id])
            scores.append(gain / discounts[: len(relevant[id])].sum())
    print(f"nDCG@10 {np.mean(scores):.4f}")


if __name__ == "__main__":
    {"xquad": xquad, "reviews": reviews, "scifact": scifact}[sys.argv[1]](*sys.argv[2:])
