//go:build !storm

package main

const gateSeedCount, gateTaskCount = 2, 5
