//! Token counts and what they cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Four disjoint token counts: `input` leaves out whatever the cache supplied or stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour.
    #[serde(rename = "cacheWrite1h", skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<u64>,
    /// The part of `output` that was spent on thinking.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<u64>,
    pub total_tokens: u64,
    pub cost: Cost,
}

/// US dollars.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub total: f64,
}

/// US dollars per million tokens.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<Prices>,
    /// On a tier: the prompt size above which it prices the whole request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_tokens_above: Option<u64>,
}

impl Usage {
    pub fn prompt_tokens(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    pub fn tokens(&self) -> u64 {
        self.prompt_tokens().saturating_add(self.output)
    }

    pub(crate) fn price(&mut self, prices: &Prices, factor: f64) {
        let prompt = Some(self.prompt_tokens());
        let reached = prices.tiers.iter().filter(|tier| prompt > tier.input_tokens_above);
        let prices = reached.max_by_key(|tier| tier.input_tokens_above).unwrap_or(prices);
        let dollars = |tokens: u64, price: f64| tokens as f64 * price * factor / 1e6;
        let hour = self.cache_write_1h.unwrap_or(0).min(self.cache_write);
        let input = dollars(self.input, prices.input);
        let output = dollars(self.output, prices.output);
        let cache_read = dollars(self.cache_read, prices.cache_read);
        let cache_write = dollars(self.cache_write - hour, prices.cache_write) + dollars(hour, 2.0 * prices.input);
        self.cost = Cost { input, output, cache_read, cache_write, total: input + output + cache_read + cache_write };
        self.total_tokens = self.tokens();
    }
}

impl AddAssign<&Usage> for Usage {
    fn add_assign(&mut self, other: &Usage) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.total_tokens = self.tokens();
        self.cost.input += other.cost.input;
        self.cost.output += other.cost.output;
        self.cost.cache_read += other.cost.cache_read;
        self.cost.cache_write += other.cost.cache_write;
        self.cost.total += other.cost.total;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_tier_reached_prices_the_whole_request() {
        let tier = |above, input| Prices { input, input_tokens_above: Some(above), ..Prices::default() };
        let prices =
            Prices { input: 1.0, tiers: vec![tier(3_000_000, 4.0), tier(1_000_000, 2.0)], ..Prices::default() };
        for (input, dollars) in [(1_000_000, 1.0), (2_000_000, 4.0), (4_000_000, 16.0)] {
            let mut usage = Usage { input, ..Usage::default() };
            usage.price(&prices, 1.0);
            assert_eq!(usage.cost.total, dollars);
        }
    }

    #[test]
    fn hour_long_cache_writes_cost_twice_the_input_price() {
        let mut usage = Usage { cache_write: 3_000_000, cache_write_1h: Some(1_000_000), ..Usage::default() };
        usage.price(&Prices { input: 4.0, cache_write: 5.0, ..Prices::default() }, 1.0);
        assert_eq!(usage.cost.cache_write, 18.0);
    }
}
