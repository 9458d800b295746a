//! The verdicts that RabbitMQ, NATS and Redis share.

use serde_json::json;

use super::assert_within;
use super::scenes::{all, assert_says, scene};

const BROKERS: [&str; 3] = ["rabbitmq", "nats", "redis"];

#[test]
fn a_reader_that_keeps_up_needs_no_attention() {
    for broker in BROKERS {
        scene(broker, "idle", json!({"verdict": "caught_up", "needs_attention": false, "next": null}));
        let busy = scene(broker, "busy", json!({"needs_attention": false}));
        assert!(["caught_up", "steady"].contains(&busy["verdict"].as_str().unwrap()), "{busy:#}");
        assert_within(&busy["drain_per_s"], 15.0..25.0);
    }
}

#[test]
fn the_rates_tell_slow_from_draining() {
    for broker in BROKERS {
        let slow = scene(broker, "slow", json!({"verdict": "slow", "shape": "rising"}));
        assert_within(&slow["slope_per_s"], 14.0..26.0);
        assert_eq!(slow["helps"][0]["lever"], "add_members");
        let draining = scene(broker, "draining", json!({"verdict": "draining"}));
        let expected_ms = draining["unread"].as_f64().unwrap() / 15.0 * 1_000.0;
        assert_within(&draining["forecast"]["catch_up_ms"], 0.7 * expected_ms..1.4 * expected_ms);
    }
}

#[test]
fn without_acknowledgements_it_is_stopped_or_stuck_even_with_no_lag() {
    for broker in BROKERS {
        scene(broker, "stopped", json!({"verdict": "stopped", "unread": 10, "in_flight": 0}));
        let stuck = scene(broker, "stuck", json!({"verdict": "stuck", "unread": 7, "in_flight": 3}));
        assert_eq!(stuck["will_not_help"][0]["lever"], "add_members");
        scene(broker, "held", json!({"verdict": "stuck", "unread": 0, "in_flight": 3, "over_age_limit": true}));
    }
}

#[test]
fn a_redelivery_loop_is_poison_and_blocks_only_itself() {
    for broker in BROKERS {
        let poison = scene(broker, "poison", json!({"verdict": "poison", "needs_attention": true}));
        assert_says(poison, "evidence", "blocks only itself");
        assert_within(&poison["work"]["done"], 15.0..30.0);
        match poison["partitions"][0]["oldest_in_flight"].as_str() {
            Some(record) => {
                assert_says(poison, "evidence", &format!("Record {record} "));
                assert_says(poison, "next", "arrears set-aside");
            }
            None => assert_eq!(broker, "rabbitmq"),
        }
    }
}

#[test]
fn ordinary_traffic_is_never_taken_for_a_loss_or_a_skip() {
    for broker in BROKERS {
        for name in ["idle", "busy", "slow", "draining", "stopped", "stuck", "held", "poison"] {
            let work = &scene(broker, name, json!({"lost": 0}))["work"];
            assert_eq!([&work["deleted"], &work["skipped"], &work["repeated"]], [0, 0, 0], "{name} on {broker}");
        }
    }
}

#[test]
fn nothing_speaks_of_what_a_queue_does_not_have() {
    for (name, group) in BROKERS.into_iter().flat_map(all) {
        let messages =
            |part: &str| group[part].as_array().into_iter().flatten().map(|one| one.get("message").unwrap_or(one));
        let parts = ["evidence", "outlook", "helps", "will_not_help", "events"];
        let text: String =
            parts.into_iter().flat_map(messages).chain([&group["next"]]).map(ToString::to_string).collect();
        for word in ["rebalanc", "partition", "offset", "commit", "kafka", "s3cret"] {
            assert!(!text.to_lowercase().contains(word), "{word} in {name}: {text}");
        }
    }
}
