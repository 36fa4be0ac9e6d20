//! Pauses between tries.

use std::time::Duration;

/// The pause before another try: a tenth of a second, doubling up to about six.
pub async fn back_off(failures: u32) {
    tokio::time::sleep(Duration::from_millis(50 << failures.min(7))).await;
}
