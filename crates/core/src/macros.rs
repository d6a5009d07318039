//! The macros that every crate shares.

/// Shows an enum's variants by the names that they have in JSON.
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

/// The configuration of a property test that draws the same cases on every run.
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
