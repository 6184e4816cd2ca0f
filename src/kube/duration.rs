//! Durations as Go reads and prints them.

use std::fmt;
use std::str::FromStr;

const SECOND: u64 = 1_000_000_000;

/// Signed nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GoDuration(pub i64);

impl GoDuration {
    pub const fn seconds(seconds: i64) -> Self {
        Self(seconds * SECOND as i64)
    }

    pub const fn minutes(minutes: i64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub const fn hours(hours: i64) -> Self {
        Self::minutes(hours * 60)
    }

    pub fn is_positive(self) -> bool {
        self.0 > 0
    }
}

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let size = if unsigned == "0" {
            Some(0)
        } else {
            sum(unsigned)
        };
        size.map(|size| {
            if text.starts_with('-') {
                -i128::from(size)
            } else {
                i128::from(size)
            }
        })
        .and_then(|nanoseconds| i64::try_from(nanoseconds).ok())
        .map(Self)
        .ok_or_else(|| format!("`{text}` is not a Go duration, such as `15m` or `1h30m`"))
    }
}

fn in_number(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

fn sum(mut rest: &str) -> Option<u64> {
    let mut total = 0u64;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        total = total.checked_add(term(number, unit)?)?;
        rest = tail;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn term(number: &str, unit: &str) -> Option<u64> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{B5}s" | "\u{3BC}s" => 1_000,
        "ms" => 1_000_000,
        "s" => SECOND,
        "m" => 60 * SECOND,
        "h" => 3600 * SECOND,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole: u64 = if whole.is_empty() {
        0
    } else {
        whole.parse().ok()?
    };
    // Go keeps as many digits of the fraction as fit in 63 bits, and scales them in floating point.
    let (mut digits, mut scale) = (0i64, 1f64);
    for digit in fraction.bytes() {
        let Some(more) = digits
            .checked_mul(10)
            .and_then(|tens| tens.checked_add(i64::from(digit - b'0')))
        else {
            break;
        };
        (digits, scale) = (more, scale * 10.0);
    }
    whole
        .checked_mul(unit)?
        .checked_add((digits as f64 * (unit as f64 / scale)) as u64)
}

impl fmt::Display for GoDuration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.0.unsigned_abs();
        let (minutes, seconds) = (size / (60 * SECOND), decimal(size % (60 * SECOND), SECOND));
        f.write_str(if self.0 < 0 { "-" } else { "" })?;
        match size {
            1..1_000 => write!(f, "{size}ns"),
            1_000..1_000_000 => write!(f, "{}\u{B5}s", decimal(size, 1_000)),
            1_000_000..SECOND => write!(f, "{}ms", decimal(size, 1_000_000)),
            _ if minutes == 0 => write!(f, "{seconds}s"),
            _ if minutes < 60 => write!(f, "{minutes}m{seconds}s"),
            _ => write!(f, "{}h{}m{seconds}s", minutes / 60, minutes % 60),
        }
    }
}

/// `amount / unit`, with no zeros at the end.
fn decimal(amount: u64, unit: u64) -> String {
    let text = format!(
        "{}.{:0width$}",
        amount / unit,
        amount % unit,
        width = unit.ilog10() as usize
    );
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_prints_as_go_does() {
        for (text, printed) in [
            ("600s", "10m0s"),
            ("1.5h", "1h30m0s"),
            ("30m1h", "1h30m0s"),
            ("599999ms", "9m59.999s"),
            ("-0", "0s"),
            (".5s", "500ms"),
            ("1.m", "1m0s"),
            ("-1500\u{3BC}s", "-1.5ms"),
            ("2562047h", "2562047h0m0s"),
        ] {
            assert_eq!(text.parse::<GoDuration>().unwrap().to_string(), printed);
        }
        for text in [
            "", "600", "1d", "15M", "10min", "15 m", " 5m", "1e3s", "PT15M", "2562048h", ".s", "-",
            "1..2s",
        ] {
            assert!(text.parse::<GoDuration>().is_err(), "{text}");
        }
    }
}
