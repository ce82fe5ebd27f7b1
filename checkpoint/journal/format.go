package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"freshet/state/durable"
)

const (
	magic   = "FRESHJNL"
	version = 1

	blockBytes         = durable.BlockBytes
	segmentHeaderBytes = 28
	batchHeaderBytes   = 32
	sizeBytes          = 8 // also the alignment of a record
	checksumBytes      = 4
)

const (
	kindRecords   uint32 = 1 + iota
	kindContinued        // empty; the next segment exists
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func roundUp(n, unit int64) int64 { return (n + unit - 1) / unit * unit }

func bodyBytesFor(recordBytes int) int64 { return sizeBytes + roundUp(int64(recordBytes), sizeBytes) }

func batchBytesFor(bodyBytes int64) int64 {
	return roundUp(batchHeaderBytes+bodyBytes+checksumBytes, blockBytes)
}

// spaceFor returns the most that a record adds to a segment.
func spaceFor(recordBytes int) int64 { return batchBytesFor(bodyBytesFor(recordBytes)) }

func appendSegmentHeader(dst []byte, salt uint32, first uint64) []byte {
	start := len(dst)
	dst = order.AppendUint64(order.AppendUint32(order.AppendUint32(append(dst, magic...), version), salt), first)
	return order.AppendUint32(dst, crc32.Checksum(dst[start:], castagnoli))
}

func parseSegmentHeader(b []byte, first uint64) (salt uint32, err error) {
	switch {
	case string(b[:8]) != magic:
		return 0, errors.New("it does not start like a journal segment")
	case order.Uint32(b[8:]) != version:
		return 0, fmt.Errorf("it has format version %d, and this server reads version %d", order.Uint32(b[8:]), version)
	case order.Uint32(b[24:]) != crc32.Checksum(b[:24], castagnoli):
		return 0, errors.New("its header is damaged")
	case order.Uint64(b[16:]) != first:
		return 0, fmt.Errorf("it starts at epoch %d, which is not what its name says", order.Uint64(b[16:]))
	}
	return order.Uint32(b[12:]), nil
}

type batchHeader struct {
	first     uint64
	bodyBytes uint64
	records   uint32
	kind      uint32
}

func headerChecksum(header []byte, salt uint32, offset int64) uint32 {
	return crc32.Update(salt^uint32(offset/blockBytes), castagnoli, header[:batchHeaderBytes-checksumBytes])
}

// put fills b with the header, and returns its checksum.
func (h batchHeader) put(b []byte, salt uint32, offset int64) uint32 {
	order.PutUint64(b, h.first)
	order.PutUint64(b[8:], h.bodyBytes)
	order.PutUint32(b[16:], h.records)
	order.PutUint32(b[20:], h.kind)
	order.PutUint32(b[24:], 0)
	sum := headerChecksum(b, salt, offset)
	order.PutUint32(b[28:], sum)
	return sum
}

func parseBatchHeader(b []byte, salt uint32, offset int64) (h batchHeader, sum uint32, ok bool) {
	h = batchHeader{order.Uint64(b), order.Uint64(b[8:]), order.Uint32(b[16:]), order.Uint32(b[20:])}
	sum = order.Uint32(b[28:])
	known := (h.kind == kindRecords || h.kind == kindContinued) && order.Uint32(b[24:]) == 0
	return h, sum, known && sum == headerChecksum(b, salt, offset)
}

// splitRecords returns the records of a body, unless it does not hold exactly n.
func splitRecords(body []byte, n uint32) (records [][]byte, ok bool) {
	for len(body) >= sizeBytes {
		size := order.Uint64(body)
		if size > uint64(len(body)) || bodyBytesFor(int(size)) > int64(len(body)) {
			return nil, false
		}
		records = append(records, body[sizeBytes:][:size:size])
		body = body[bodyBytesFor(int(size)):]
	}
	return records, len(body) == 0 && len(records) == int(n)
}
