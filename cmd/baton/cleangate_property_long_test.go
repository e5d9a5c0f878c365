//go:build storm

package main

const gateSeedCount, gateTaskCount = 8, 15
