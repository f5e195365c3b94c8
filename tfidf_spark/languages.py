"""The names by which options speak of languages and of their parts of speech."""

from collections.abc import Iterable

from tfidf_spark.errors import UserError

# The languages of the Snowball stemmers for which Stopwords ISO has a list, and Chinese, Japanese and Korean.
STOP_WORD_LANGUAGES = {
    "arabic": "ar", "armenian": "hy", "basque": "eu", "catalan": "ca", "chinese": "zh", "czech": "cs", "danish": "da",
    "dutch": "nl", "dutch_porter": "nl", "esperanto": "eo", "estonian": "et", "finnish": "fi", "french": "fr",
    "german": "de", "greek": "el", "hindi": "hi", "hungarian": "hu", "indonesian": "id", "irish": "ga", "italian": "it",
    "japanese": "ja", "korean": "ko", "lithuanian": "lt", "norwegian": "no", "persian": "fa", "polish": "pl",
    "portuguese": "pt", "romanian": "ro", "russian": "ru", "sesotho": "st", "spanish": "es", "swedish": "sv",
    "turkish": "tr", "ukrainian": "uk",
}  # fmt: skip

PARTS_OF_SPEECH = {
    "ko": "NNG NNP NNB NR NP VV VA VX VCP VCN MM MAG MAJ IC JKS JKC JKG JKO JKB JKV JKQ JX JC EP EF EC ETN ETM "
    "XPN XSN XSV XSA XSM XR SL SH SN SB SW UN W_URL W_EMAIL W_HASHTAG W_MENTION W_SERIAL",
    "zh": "a ad ag an b c d df dg e eng f g h i j k l m mg mq n ng nr nrfg nrt ns nt nz o p q r rg rr rz s t tg u "
    "ud ug uj ul uv uz v vd vg vi vn vq x y z zg",
    "ja": "名詞 名詞-普通名詞 名詞-固有名詞 名詞-数詞 代名詞 動詞 動詞-一般 動詞-非自立可能 形容詞 "
    "形状詞 副詞 連体詞 接続詞 感動詞 助詞 助動詞 接頭辞 接尾辞 記号",
}


def check_tags(tokenizer: str, tags: Iterable[str]) -> None:
    """A tag stands for all that begin with it. One that no word can have would silently drop words."""
    known = PARTS_OF_SPEECH[tokenizer].split()
    for tag in tags:
        if not any(each.startswith(tag) for each in known):
            raise UserError(f"--tokenizer {tokenizer} has no part of speech {tag!r}. Its tags are: {', '.join(known)}.")
