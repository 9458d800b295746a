//! Populations, as `disorder` and `wait` show them.

use serde_json::json;

use crate::compare::profiles;
use crate::harness::FIELDS;

#[test]
fn a_slow_network_is_named_and_priced_separately() {
    let folder = profiles();
    assert_eq!(folder.json(&format!("disorder old.csv {FIELDS}"))["populations"], json!([]));
    let found = folder.json(&format!("disorder new.csv {FIELDS}"))["populations"][1].clone();
    assert_eq!(found["explained_by"], json!([{"field": "network", "value": "lora"}]));
    assert!((3.5e6..3.7e6).contains(&found["p50_ms"].as_f64().unwrap()) && found["share"].as_f64().unwrap() > 0.099);
    assert!(folder.text("merge new").contains("network = lora"));

    let result = folder.json(&format!("wait new.csv {FIELDS} --max-loss 0%"));
    assert!(result["max_loss"]["wait_ms"].as_u64().unwrap() > 3_600_000);
    assert!(result["separately"][0]["max_loss_wait_ms"].as_u64().unwrap() < 40_000);
}
