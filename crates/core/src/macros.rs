//! The macros that every crate shares.

/// Implements `Display` for enums, using the names that their variants have in JSON.
#[macro_export]
macro_rules! display_as_in_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )*};
}

/// The configuration of a property test that generates the same cases on every run.
#[macro_export]
macro_rules! seeded {
    ($cases:expr) => {
        ::proptest::test_runner::Config {
            cases: $cases,
            rng_seed: ::proptest::test_runner::RngSeed::Fixed(1),
            ..Default::default()
        }
    };
}
