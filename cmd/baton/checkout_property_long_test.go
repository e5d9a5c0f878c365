//go:build storm

package main

const checkoutSeedCount, checkoutRoundCount = 12, 60
