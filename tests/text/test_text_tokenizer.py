import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minilrp.text.detokenizer import detokenize
from minilrp.text.sentences import tokenize_summary
from minilrp.text.tokenizer import tokenize, tokenize_with_offsets

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)

PIECES = [
    *"aenstAIN019.,'\"-/&@#:<>!?$( _`’“…—\n\xa0\u200b\u0301\u0338İßΣﬁ½\x1b가\u1161中\ud800",
    *["n't", "'s", "no.", "can", "not", "<unk>", "<s>", "www.", "com", "anti-", "Mr.", "U.S.", " ", " "],
]
texts = st.lists(st.sampled_from(PIECES), max_size=20).map("".join) | st.text(max_size=30)


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("(CNN)Years ago, a 20-year-old won.", "( cnn ) years ago , a 20 - year - old won ."),
        ("Her ex-wife's co-star e-mailed anti-U.S. notes", "her ex-wife 's co-star e-mailed anti-u.s. notes"),
        ("I can't, won't, cannot; they'd've gonna", "i ca n't , wo n't , can not ; they 'd 've gon na"),
        ("O'Brien's 'plan' for the players' '90s", "o'brien 's ' plan ' for the players ' '90s"),
        ("Mr. George W. Bush left the U.S.-led talks", "mr. george w. bush left the u.s. - led talks"),
        ("$1,200.50, £1.5million or 7% at 10:30 p.m.", "$ 1,200.50 , £ 1.5 million or 7 % at 10:30 p.m."),
        ('No. 1 said "no." So did I.', 'no. 1 said " no . " so did i .'),
        ("AT&T won 3-1 on 9/11 and/or later", "at&t won 3 - 1 on 9/11 and / or later"),
        ("See CNN.com, https://a.example/b?c=1.", "see cnn.com , https://a.example/b?c=1 ."),
        ("Ask @desk or tips@news.example #now", "ask @desk or tips@news.example #now"),
        ("It ended.Then -- wait... what?!", "it ended . then -- wait ... what ?!"),
        ("a<unk>, <s> </s> <pad>", "a <unk> , < s > < / s > < pad >"),
        ("Привет, हिन्दी 北京", "привет , हिन्दी 北 京"),
        (" \n\u200b ", ""),
    ],
)
def test_tokens(text, tokens):
    assert tokenize(text) == tokens.split()


@pytest.mark.parametrize(
    ("typeset", "clean"),
    [
        ("“It’s ‘fine’”", "\"It's 'fine'\""),
        ("ten\xa0km\u202faway", "ten km away"),
        ("\ufeffwa\u200bter re\xadport", "water report"),
        ("Zoe\u0308's cafe\u0301", "Zoë's café"),
        ("wait… now—or 2–1", "wait... now--or 2-1"),
        ("ﬁnal ＡＢ１", "final AB1"),
        ("`` yes ''", '" yes "'),
    ],
)
def test_typography_does_not_change_tokens(typeset, clean):
    assert tokenize(typeset) == tokenize(clean)


def test_offsets_point_into_the_original_text():
    text = "  İzmir’s Cafe\u0301\u200b didn’t…"
    pieces = [text[start:end] for start, end in tokenize_with_offsets(text).spans]
    assert pieces == ["İzmir", "’s", "Cafe\u0301", "did", "n’t", "…"]


def test_limit():
    assert tokenize("One, two, three", 3) == tokenize_with_offsets("One, two, three", 3).words == ["one", ",", "two"]


@pytest.mark.parametrize("unit", ["a", "ab.", "a@", "a+", "'", "1/", "www.", "n't", "\u0301\u0316"])
def test_a_long_run_without_spaces_is_tokenized(unit):
    words = tokenize(unit * 20_000)
    assert words
    assert tokenize(" ".join(words)) == words


@seeded
@given(texts)
def test_each_span_holds_its_word(text):
    words, spans = tokenize_with_offsets(text)
    assert words == tokenize(text)
    assert spans == sorted(spans)
    assert [tokenize(text[start:end]) for start, end in spans] == [[word] for word in words]


@seeded
@given(texts)
def test_tokens_are_stable(text):
    words = tokenize(text)
    assert tokenize(" ".join(words)) == words
    assert tokenize(" ".join(reversed(words))) == words[::-1]
    assert tokenize(unicodedata.normalize("NFD", text)) == words


def test_summary_lines_end_in_punctuation():
    summary = 'It rained\nWhy?\n\nHe said "go."\nShe said "stay"'
    assert tokenize_summary(summary) == tokenize('It rained. Why? He said "go." She said "stay".')


ARTICLE = (
    'Zoë McKay said the well-known ferry didn’t sink. "Help!" shouted the crew. Police in the U.S. paid $1,200 (7%). '
    "The White House called it the players' fault - a 'sad day' for Bill. Nobody paid the bill in full."
)


@pytest.mark.parametrize(
    "text",
    [
        "Zoë McKay said the well-known ferry didn't sink.",
        '"Help!" shouted the crew.',
        "The crew paid $1,200 (7%). Nobody called the White House.",
        "It was the players' fault - a 'sad day' for Bill.",
        "Bill paid the bill in full.",
        "Then police called Zoë, and nobody paid.",
        'I said: "we can\'t re-run a one-off", <unk>!',
    ],
)
def test_a_summary_reads_as_text(text):
    assert detokenize(tokenize(text), ARTICLE).text == text


def test_a_tokenized_article_gives_normal_spacing_and_no_capitals():
    article = 'the 14 - year - old \'s " big day " cost $ 5 .'
    assert detokenize(article.split(), article).text == 'the 14-year-old\'s "big day" cost $5.'


def test_a_space_stays_where_closing_it_would_change_the_tokens():
    assert detokenize(["plan", "b", ".", "5", "'", "'"], "").text.startswith("plan b . 5")


def test_the_articles_control_characters_are_not_copied():
    assert detokenize(["paris"], "in Pa\x1b\u202eris").text == "Paris"


@seeded
@given(texts, texts, st.randoms(use_true_random=False))
def test_a_written_summary_tokenizes_to_its_words(article, other, generator):
    words = tokenize(article) + tokenize(other)
    if generator.random() < 0.5:
        generator.shuffle(words)
    text, spans = detokenize(words, article)
    assert tokenize(text) == words
    assert [tokenize(text[start:end]) for start, end in spans] == [[word] for word in words]


def test_a_quote_before_closing_punctuation_closes():
    article = 'He was "a student in Melbourne before he left". So they said.'
    assert detokenize(tokenize('"a student in Melbourne".'), article).text == '"A student in Melbourne".'
