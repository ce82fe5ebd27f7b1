package types

import "time"

// LoadZone returns the time zone that PostgreSQL knows by name.
func LoadZone(name string) (*time.Location, error) { panic("pending") }

// ParseTimestampTZ reads a timestamptz. Text without a zone is in zone.
func ParseTimestampTZ(text []byte, zone *time.Location) (int64, error) { panic("pending") }

// ParseTimestamp reads a timestamp. As in PostgreSQL, a zone in the text is ignored.
func ParseTimestamp(text []byte) (int64, error) { panic("pending") }

// AppendTimestampTZ appends the ISO text form of a timestamptz in zone.
func AppendTimestampTZ(dst []byte, micros int64, zone *time.Location) []byte { panic("pending") }

// AppendTimestamp appends the ISO text form of a timestamp.
func AppendTimestamp(dst []byte, micros int64) []byte { panic("pending") }
