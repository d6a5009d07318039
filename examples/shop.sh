#!/bin/sh
# Builds a small repository whose branch has two bugs, and prints its path. The project's own tests catch one of them.
# It takes a model to find the other. Nothing is needed but git, and Cargo to run the tests.
set -eu

shop=$(mktemp -d)/shop
mkdir -p "$shop/src"
cd "$shop"

commit() {
  git add .
  git -c user.name=Example -c user.email=example@example.com -c commit.gpgsign=false commit --quiet --no-verify --message "$1"
}

# Writes the library around the bodies of its two functions.
write_library() {
  cat > src/lib.rs <<END
/// Returns the cost of shipping, in cents. It is free for an order of 50 euros or more.
pub fn shipping(order: u32) -> u32 {
    $1
}

/// Returns the price after a discount, in cents. A discount of more than 100 percent makes it free.
pub fn discounted(price: u32, percent: u32) -> u32 {
    $2
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_order_pays_for_shipping() {
        assert_eq!(shipping(1200), 490);
    }

    #[test]
    fn shipping_is_free_from_fifty_euros() {
        assert_eq!(shipping(5000), 0);
    }

    #[test]
    fn a_discount_lowers_the_price() {
        assert_eq!(discounted(2000, 25), 1500);
    }
}
END
}

git init --quiet --initial-branch main
printf '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n' > Cargo.toml
printf 'target\nCargo.lock\n' > .gitignore
write_library 'if order >= 5000 { 0 } else { 490 }' 'price - price * percent.min(100) / 100'
commit "Add shipping and discounts"

git checkout --quiet -b tidy
write_library 'if order <= 5000 { 490 } else { 0 }' 'price * (100 - percent) / 100'
commit "Tidy the arithmetic"

echo "$shop"
