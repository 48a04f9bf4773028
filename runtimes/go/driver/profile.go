package main

import (
	"bytes"
	"compress/gzip"
	encoding "encoding/binary"
	"errors"
	"io"
)

// sample is one entry of a profile in pprof's format.
type sample struct {
	values []uint64
	// Innermost first, with the frames that were inlined.
	stack []frame
}

// message is a protocol buffer: its numbers, and its strings or inner messages, each by the number of their field.
type message struct {
	numbers map[uint64][]uint64
	parts   map[uint64][][]byte
}

var errDamaged = errors.New("the profile is damaged")

// readMessage knows only the two kinds of field that a profile has.
func readMessage(data []byte) (message, error) {
	read := message{map[uint64][]uint64{}, map[uint64][][]byte{}}
	for reader := bytes.NewBuffer(data); reader.Len() > 0; {
		key, _ := encoding.ReadUvarint(reader)
		value, err := encoding.ReadUvarint(reader)
		switch field, kind := key>>3, key&7; {
		case err == nil && kind == 0:
			read.numbers[field] = append(read.numbers[field], value)
		case err == nil && kind == 2 && value <= uint64(reader.Len()):
			read.parts[field] = append(read.parts[field], reader.Next(int(value)))
		default:
			return read, errDamaged
		}
	}
	return read, nil
}

// list gives a repeated number, which may be packed.
func (m message) list(field uint64) []uint64 {
	all := m.numbers[field]
	for _, packed := range m.parts[field] {
		for value, size := encoding.Uvarint(packed); size > 0; value, size = encoding.Uvarint(packed) {
			all, packed = append(all, value), packed[size:]
		}
	}
	return all
}

func (m message) number(field uint64) uint64 {
	if numbers := m.numbers[field]; len(numbers) > 0 {
		return numbers[0]
	}
	return 0
}

// readProfile follows profile.proto of the pprof project, from which the numbers of the fields come.
func readProfile(compressed []byte) (samples []sample, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	profile, err := readMessage(data)
	each := func(outer message, field uint64, use func(message)) {
		for _, part := range outer.parts[field] {
			if inner, failure := readMessage(part); failure == nil {
				use(inner)
			} else {
				err = failure
			}
		}
	}
	text := func(index uint64) string {
		if texts := profile.parts[6]; index < uint64(len(texts)) {
			return string(texts[index])
		}
		return ""
	}
	functions, locations := map[uint64]frame{}, map[uint64][]frame{}
	each(profile, 5, func(function message) {
		functions[function.number(1)] = frame{function: text(function.number(2)), file: text(function.number(4))}
	})
	each(profile, 4, func(location message) {
		each(location, 4, func(line message) {
			next := functions[line.number(1)]
			next.line = int(line.number(2))
			locations[location.number(1)] = append(locations[location.number(1)], next)
		})
	})
	each(profile, 2, func(entry message) {
		next := sample{values: entry.list(2)}
		for _, location := range entry.list(1) {
			next.stack = append(next.stack, locations[location]...)
		}
		samples = append(samples, next)
	})
	return samples, err
}
