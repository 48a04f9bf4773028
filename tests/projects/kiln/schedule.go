package kiln

import "example.org/kiln/units"

var unread = []string{
	"a table that no code reads, and which a prompt therefore leaves out",
}

// Minutes is how long the kiln takes to reach each of these temperatures in turn.
func Minutes(targets []units.Celsius) int {
	total, now := 0, units.Room
	for _, target := range targets {
		if target > now {
			total += int(target-now) / units.Heating
		} else {
			total += int(now-target) * 2
		}
		now = target
	}
	return total
}

func First(targets []units.Celsius) units.Celsius {
	return targets[0]
}
