//! The higher limit with which a run can go on, after it has stopped at a limit.

use bugjury_core::config::{Limits, Seconds};
use bugjury_core::error::{Code, Error, Result};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "snake_case")]
pub enum HigherLimit {
    Calls(usize),
    /// In US dollars.
    Cost(f64),
    Time(#[serde(serialize_with = "as_text")] Seconds),
}

fn as_text<S: serde::Serializer>(time: &Seconds, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(time)
}

impl HigherLimit {
    /// Suggests twice the limit at which a run stopped. Returns `None` if something else stopped it.
    pub fn suggest(stopped: &Error, limits: &Limits) -> Option<Self> {
        match stopped.code {
            Code::MaxCalls => Some(Self::Calls(limits.max_calls * 2)),
            Code::MaxCost => Some(Self::Cost((limits.max_cost * 2.0).max(1.0))),
            Code::Timeout => Some(Self::Time(Seconds((limits.timeout.0 * 2.0).max(60.0)))),
            _ => None,
        }
    }

    /// Reads the value that the user typed for a limit of this kind. It must be above the one in `limits`.
    pub fn with_value(self, typed: &str, limits: &Limits) -> Result<Self> {
        let (higher, wanted) = match self {
            Self::Calls(_) => (
                typed.parse().ok().filter(|calls| *calls > limits.max_calls).map(Self::Calls),
                format!("a whole number above {}", limits.max_calls),
            ),
            Self::Cost(_) => (
                typed.trim_start_matches('$').parse().ok().filter(|cost| *cost > limits.max_cost).map(Self::Cost),
                format!("a number of US dollars above {}", limits.max_cost),
            ),
            Self::Time(_) => (
                typed.parse().ok().filter(|time: &Seconds| time.0 > limits.timeout.0).map(Self::Time),
                format!("a length of time such as 10m or 2h, above {}", limits.timeout),
            ),
        };
        higher.ok_or_else(|| Error::new(Code::Usage, format!("The new limit must be {wanted}.")))
    }

    pub fn apply(self, limits: &mut Limits) {
        match self {
            Self::Calls(calls) => limits.max_calls = calls,
            Self::Cost(cost) => limits.max_cost = cost,
            Self::Time(time) => limits.timeout = time,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_above_the_limit_that_was_reached_is_taken() {
        let limits = Limits::default();
        for (code, typed, expected) in [
            (Code::MaxCalls, "401", Some(HigherLimit::Calls(401))),
            (Code::MaxCalls, "400", None),
            (Code::MaxCalls, "many", None),
            (Code::MaxCost, "$20.5", Some(HigherLimit::Cost(20.5))),
            (Code::MaxCost, "NaN", None),
            (Code::Timeout, "3h", Some(HigherLimit::Time(Seconds(10_800.0)))),
            (Code::Timeout, "10m", None),
        ] {
            let suggested = HigherLimit::suggest(&Error::new(code, ""), &limits).unwrap();
            assert_eq!(suggested.with_value(typed, &limits).ok(), expected, "{typed}");
        }
        assert_eq!(HigherLimit::suggest(&Error::interrupted(), &limits), None);
    }
}
