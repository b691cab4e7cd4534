//! Random numbers that are the same at every run.

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// How many cases to generate. `KEYWAY_CASES` makes a longer hunt.
pub fn cases(default: u64) -> u64 {
    setting("KEYWAY_CASES", default)
}

pub struct Dice(u64);

impl Dice {
    /// `KEYWAY_SEED` gives others.
    pub fn new() -> Dice {
        Dice(setting("KEYWAY_SEED", 1))
    }

    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0
    }

    /// From 0 up to 1.
    pub fn fraction(&mut self) -> f64 {
        (self.roll() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.roll() >> 33) as usize % end
    }

    /// So many of the first `vocabulary` [`word`]s, of which the earlier are the more common, as in a language.
    pub fn prose(&mut self, words: usize, vocabulary: usize) -> String {
        Vec::from_iter((0..words).map(|_| word((vocabulary as f64).powf(self.fraction()) as usize))).join(" ")
    }
}

impl Default for Dice {
    fn default() -> Dice {
        Dice::new()
    }
}

/// A word that is its own stem, and no other number's.
pub fn word(mut number: usize) -> String {
    let mut word = String::new();
    while number > 0 {
        word.extend([b"bcdfghjklmnprstvwz"[number % 18], b"aiou"[number / 18 % 4]].map(char::from));
        number /= 72;
    }
    word + "k"
}
