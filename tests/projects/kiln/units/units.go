// Package units has only declarations, so none of its lines runs.
package units

type Celsius int

const (
	Room    Celsius = 20
	Heating         = 4
)
