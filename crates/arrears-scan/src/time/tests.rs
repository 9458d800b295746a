use arrears_core::time::HOUR;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// 2026-03-25T11:59:55Z
const MOMENT: Micros = 1_774_439_995 * SECOND;

fn read_field(values: &[&str], format: Option<&str>, zone: &str) -> Vec<Result<Option<Micros>, TimeError>> {
    let values: Vec<_> = values.iter().map(ToString::to_string).collect();
    let format = format.map(|format| format.parse().unwrap());
    let convention = Convention::settle(&values, format.as_ref(), &TimeZone::get(zone).unwrap());
    let mut reader = TimeReader::new(&convention);
    let read = |value: &String| {
        let cell = Cell::Text(value.as_bytes());
        let time = reader.read(cell);
        if let Some(common) = reader.read_common(cell) {
            assert_eq!(time, Ok(Some(common)), "{value}");
        }
        time
    };
    values.iter().map(read).collect()
}

fn read(value: &str) -> Result<Option<Micros>, TimeError> {
    read_field(&[value], None, "UTC")[0]
}

#[test]
fn every_spelling_of_one_moment_agrees() {
    for spelling in [
        "2026-03-25T11:59:55Z",
        "2026-03-25t11:59:55z",
        " 2026-03-25 11:59:55 ",
        "2026-03-25 11:59:55.000000000 UTC",
        "2026-03-25 11:59:55,000",
        "2026-03-25T17:29:55+05:30",
        "2026-03-25 06:59:55-05",
        "2026-03-25 12:59:55 +0100 CET",
        "2026-03-25T12:59:55+01:00[Europe/Paris]",
        "2026/3/25 11:59:55",
        "20260325T115955Z",
        "20260325115955",
        "20260325115955000",
        "25.03.2026 11:59:55",
        "25/03/2026, 11:59:55",
        "3/25/2026 11:59:55 AM",
        "3/25/26 11:59:55\u{202f}a.m.",
        "11:59:55 25-03-2026",
        "25-MAR-26 11:59:55",
        "Wed, 25 Mar 2026 04:59:55 -0700",
        "Wed Mar 25 11:59:55 UTC 2026",
        "Wed Mar 25 04:59:55 -0700 2026",
        "Wed Mar 25 2026 12:59:55 GMT+0100 (Central European Standard Time)",
        "[25/Mar/2026:11:59:55 +0000]",
        "March 25th, 2026 at 11:59:55 AM",
        "Mar 25, 2026 @ 11:59:55.000",
        "1774439995",
        "1774439995.0",
        "1774439995000",
        "1,774,439,995,000",
        "1 774 439 995,0",
        "1.774439995E12",
        "1774439995000000",
        "1774439995000000000",
    ] {
        assert_eq!(read(spelling), Ok(Some(MOMENT)), "{spelling}");
    }
}

#[test]
fn noon_and_midnight_on_a_twelve_hour_clock() {
    assert_eq!(read("3/25/2026 12:59:55 PM"), Ok(Some(MOMENT + HOUR)));
    assert_eq!(read("3/25/2026 12:59:55 AM"), Ok(Some(MOMENT - 11 * HOUR)));
}

#[test]
fn fractions_keep_every_microsecond() {
    for spelling in ["1774439995.123456", "1774439995,123456", "1774439995123.456", "2026-03-25T11:59:55.1234569Z"] {
        assert_eq!(read(spelling), Ok(Some(MOMENT + 123_456)), "{spelling}");
    }
}

#[test]
fn doubtful_values_are_never_guessed() {
    for (value, error) in [
        ("04/03/2026 11:59:55", TimeError::DayOrMonth),
        ("25/03/26 11:59:55", TimeError::ShortYear),
        ("46106.49994", TimeError::UnitUnclear),
        ("1.77444E+12", TimeError::Rounded),
        ("2026-03-25 11:59:55 IST", TimeError::ZoneAbbreviation),
        ("2026-02-30T11:59:55Z", TimeError::OutOfRange),
        ("2026-03-25T25:59:55Z", TimeError::Unknown),
        ("2026-03-25T11:59:5", TimeError::Unknown),
        ("11:59:55", TimeError::Unknown),
        ("soon", TimeError::Unknown),
    ] {
        assert_eq!(read(value), Err(error), "{value}");
    }
}

#[test]
fn one_value_settles_the_day_order_of_its_field() {
    let times = read_field(&["04/03/2026 11:59:55", "25/03/2026 11:59:55", "03/25/2026 11:59:55"], None, "UTC");
    assert_eq!(times, [Ok(Some(MOMENT - 21 * 24 * HOUR)), Ok(Some(MOMENT)), Err(TimeError::DayOrderChanged)]);
}

#[test]
fn a_field_has_one_unit() {
    let times = read_field(&["0", "1774439995000", "1774439995", "1774439995000"], None, "UTC");
    assert_eq!(times, [0, MOMENT, MOMENT / 1000, MOMENT].map(|time| Ok(Some(time))));
}

#[test]
fn a_format_settles_doubts() {
    assert_eq!(read_field(&["25/03/26 11:59:55"], Some("%d/%m/%y %H:%M:%S"), "UTC"), [Ok(Some(MOMENT))]);
    assert_eq!(read_field(&["46106.4999421296"], Some("excel"), "UTC"), [Ok(Some(MOMENT))]);
    assert_eq!(read_field(&["1.5", "-2"], Some("s"), "UTC"), [Ok(Some(1_500_000)), Ok(Some(-2 * SECOND))]);
}

#[test]
fn the_zone_applies_only_to_times_that_name_none() {
    let values = ["2026-03-25 12:59:55", "2026-03-25T11:59:55Z", "2026-10-25 02:30:00", "NULL"];
    let times = read_field(&values, None, "Europe/Berlin");
    assert_eq!(times, [Ok(Some(MOMENT)), Ok(Some(MOMENT)), Err(TimeError::ClocksChanged), Ok(None)]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn rfc_3339_agrees_with_jiff(time in -60_000_000_000 * SECOND..250_000_000_000 * SECOND, minutes in -800..800) {
        let spelled = Timestamp::from_microsecond(time).unwrap().display_with_offset(Offset::from_seconds(minutes * 60).unwrap());
        prop_assert_eq!(read(&spelled.to_string()), Ok(Some(time)));
    }

    #[test]
    fn digits_agree_with_the_standard_library(text in "[0-9]{1,20}|[0-9/:]{8,17}") {
        prop_assert_eq!(number::digits(text.as_bytes()), text.parse().ok().filter(|_| text.len() < 20));
    }

    #[test]
    fn whatever_is_read_is_within_range(text in "([0-9]{1,19}|[-+:./, TZeE]|Mar|PM){0,12}") {
        if let Ok(Some(time)) = read(&text) {
            prop_assert!(TIMES.contains(&time));
        }
    }
}
