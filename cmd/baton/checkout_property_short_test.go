//go:build !storm

package main

const checkoutSeedCount, checkoutRoundCount = 2, 20
