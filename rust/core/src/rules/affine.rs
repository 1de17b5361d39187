//! Weights that are all normalised and shared in constant time: each is `gain * leaf + floor * prior`.
//!
//! Bandits and sparse rounds change a few leaves, and leave the rest to these two numbers. When either
//! has drifted, they are folded into the leaves, which is the only step that takes O(N) time.

/// A leaf is a weight minus its floor. While the floor is within this factor of the least that a
/// share leaves, the subtraction costs no weight more than five digits.
const FLOOR_GROWTH: f64 = 1e5;
const GAINS: std::ops::Range<f64> = 1e-200..1e50;

#[derive(Clone, Copy)]
pub struct Affine {
    pub gain: f64,
    pub floor: f64,
}

impl Affine {
    /// The leaves are the weights.
    pub const PLAIN: Self = Self { gain: 1.0, floor: 0.0 };

    /// The weight of one expert, or of several from the sums of their leaves and priors.
    #[inline(always)]
    pub fn weight(self, leaf: f64, prior: f64) -> f64 {
        if self.floor == 0.0 { self.gain * leaf } else { self.gain * leaf + self.floor * prior }
    }

    #[inline(always)]
    pub fn leaf(self, weight: f64, prior: f64) -> f64 {
        (weight - self.floor * prior) / self.gain
    }

    /// Normalises weights that add up to `mass`, and spreads a share over priors that add up to `priors`.
    #[inline(always)]
    pub fn shared(self, alpha: f64, mass: f64, priors: f64) -> Self {
        let keep = (1.0 - alpha) / mass;
        Self { gain: keep * self.gain, floor: keep * self.floor + alpha / priors }
    }

    /// Whether it is time to fold, where the next share will be worth `least` of each prior.
    #[inline(always)]
    pub fn has_drifted(self, least: f64) -> bool {
        self.floor > FLOOR_GROWTH * least || !GAINS.contains(&self.gain)
    }
}
