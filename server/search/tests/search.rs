//! What queries mean, and that an index gives what reading each text does.

use keyway_search::{Language, Matcher, Query, Segment, SegmentWriter};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn query(text: &str, language: &str) -> Query {
    Query::parse(text, Language::named(Some(language)).unwrap()).unwrap()
}

fn rank(text: &str, sought: &str) -> Option<f64> {
    Matcher::new(query(sought, "english")).rank(text)
}

#[test]
fn words_phrases_and_operators_choose_texts() {
    let texts = ["red fox", "Fox, red!", "grey foxes", "red e-mail", "to be or not to be", "a 5\" nail at -3", ""];
    for (sought, right) in [
        ("red fox", "01"),
        ("red AND fox", "01"),
        ("\"red fox\"", "0"),
        ("“fox red”", "1"),
        ("fox -red", "2"),
        ("fox NOT \"red fox\"", "12"),
        ("grey OR red mail", "23"),
        ("(grey OR red) fox", "012"),
        ("red -(fox OR grey)", "3"),
        ("NOT NOT grey", "2"),
        ("-red", "2456"),
        ("e-mail", "3"),
        ("mail-e", ""),
        ("mail,e", "3"),
        ("or not", "4"),
        ("\"OR NOT\"", "4"),
        // Stray syntax.
        ("nail 5\" at 3\"", "5"),
        ("-3 nail", "5"),
        ("red - fox", "01"),
        ("\"fox red", "01"),
        ("((grey", "2"),
        ("grey) fox(", "2"),
        ("OR grey OR OR AND NOT", "2"),
        ("grey () \"\" * ~ ^ : \\", "2"),
        ("title:grey", ""),
        ("", ""),
        ("NOT", ""),
        ("*", ""),
    ] {
        let found = texts.iter().enumerate().filter(|(_, text)| rank(text, sought).is_some());
        assert_eq!(String::from_iter(found.map(|(number, _)| number.to_string())), right, "{sought}");
    }
}

#[test]
fn a_language_decides_which_words_are_one() {
    for (language, text, sought, is_found) in [
        ("english", "She was Running", "runs", true),
        ("english", "dying skies", "die sky", true),
        ("english", "RÉSUMÉS", "resume", true),
        ("english", "e\u{301}cole", "école", true),
        ("simple", "running", "run", false),
        ("simple", "Ærø ΟΔΟΣ", "aero οδος", true),
        ("german", "die Häuser", "Haus", true),
        ("swedish", "får", "far", false),
        ("turkish", "IRMAK İstanbul", "ırmak istanbul", true),
        ("russian", "Книгами", "книга", true),
        ("tamil", "புத்தகங்கள்", "புத்தகம்", true),
        ("simple", "नमस्ते। दुनिया", "नमस्ते", true),
        ("simple", "नमस्ते", "ते", false),
        ("english", "私は東京都に住む", "東京", true),
        ("english", "私は東京都に住む", "京東", false),
    ] {
        assert_eq!(Matcher::new(query(sought, language)).rank(text).is_some(), is_found, "{sought} in {text}");
    }
    assert!(Language::named(Some("elvish")).unwrap_err().message().contains("english, finnish"));
}

#[test]
fn more_matches_in_less_text_rank_higher() {
    assert_eq!(rank("red fox", "fox"), Some(1.0 / 1.32));
    let ranks = ["red fox", "fox fox", "fox", "an old fox"].map(|text| rank(text, "red OR fox").unwrap());
    assert!(ranks.is_sorted_by(|a, b| a > b), "{ranks:?}");
    assert_eq!(rank("red fox", "fox fox OR -red"), rank("red fox", "fox"));
    assert_eq!(rank("red fox", "-grey"), Some(0.0));
}

#[test]
fn a_huge_query_is_refused_and_a_deep_one_is_read() {
    let english = Language::named(None).unwrap();
    for huge in ["a ".repeat(1001), "(".repeat(100_000)] {
        assert_eq!(Query::parse(&huge, english).err().unwrap().state().as_str(), "54000");
    }
    assert!(rank("fox", &format!("{}fox{}", "(".repeat(30_000), ")".repeat(30_000))).is_some());
    assert!(rank("fox", &format!("{}fox", "NOT ".repeat(10_000))).is_some());
}

fn pieces(choices: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(choices), 0..most).prop_map(|pieces| pieces.concat())
}

const TEXT: &[&str] =
    &["a ", "a ", "b ", "Runs ", "run", "yes ", "É ", "e", "東", "京", "-", ". ", "\u{301}", "ß ", "⒜"];
const SOUGHT: &[&str] =
    &["a ", "b ", "a", "running ", "e ", "ss ", "yes ", "東京 ", "⒜ ", "z ", "OR ", "OR ", "NOT ", "-", "\"", "(", ")"];

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(9), ..ProptestConfig::default() })]

    #[test]
    fn an_index_gives_the_matches_and_ranks_that_reading_does(
        texts in prop::collection::vec(prop::option::weighted(0.9, pieces(TEXT, 12)), 1..600),
        queries in prop::collection::vec(pieces(SOUGHT, 8), 12),
        language in prop::sample::select(&["english", "simple", "german"][..]),
        gap in 0..200u32,
    ) {
        let build = || {
            let mut writer = SegmentWriter::new(Language::named(Some(language)).unwrap()).unwrap();
            texts.iter().for_each(|text| writer.push(text.as_deref()).unwrap());
            writer.finish().unwrap()
        };
        let files = build();
        prop_assert!(files == build(), "equal texts give equal files");
        let (segment, count) = (Segment::open(files.into_iter()).unwrap(), texts.len() as u32);
        let ranges = [0..count / 3, count / 3 + gap..count];
        for sought in &queries {
            let (parsed, mut found) = (query(sought, language), Vec::new());
            let mut hits = segment.search(&parsed).unwrap();
            ranges.iter().for_each(|range| hits.among(range.clone(), |text, rank| found.push((text, rank))));
            let mut matcher = Matcher::new(query(sought, language));
            let read = |text: u32| Some((text, matcher.rank(texts[text as usize].as_ref()?)?));
            prop_assert_eq!(found, Vec::from_iter(ranges.clone().into_iter().flatten().filter_map(read)), "{}", sought);
        }
    }
}
