package fn

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"

	"freshet/sql"
	"freshet/sql/types"
)

func init() {
	digest := sig{tBytea, tBytea}
	register(
		def("length", sig{tBytea, tInt4}, map1(func(s []byte) int64 { return int64(len(s)) })).total(),
		def("md5", sig{tText, tText}, build1(appendMD5)).total().doc("Returns the MD5 hash in hex."),
		def("md5", sig{tBytea, tText}, build1(appendMD5)).total(),
		def("sha224", digest, build1(func(dst, s []byte) ([]byte, error) { h := sha256.Sum224(s); return append(dst, h[:]...), nil })).total().doc("Returns the SHA-224 hash."),
		def("sha256", digest, build1(func(dst, s []byte) ([]byte, error) { h := sha256.Sum256(s); return append(dst, h[:]...), nil })).total().doc("Returns the SHA-256 hash."),
		def("sha384", digest, build1(func(dst, s []byte) ([]byte, error) { h := sha512.Sum384(s); return append(dst, h[:]...), nil })).total().doc("Returns the SHA-384 hash."),
		def("sha512", digest, build1(func(dst, s []byte) ([]byte, error) { h := sha512.Sum512(s); return append(dst, h[:]...), nil })).total().doc("Returns the SHA-512 hash."),
		def("encode", sig{tBytea, tText, tText}, build2(encodeBytes)).doc("Writes bytes as hex, base64 or escape."),
		def("decode", sig{tText, tText, tBytea}, build2(decodeBytes)).doc("Reads bytes from hex, base64 or escape."),
		def("convert_to", sig{tText, tText, tBytea}, build2(convertUTF8)).doc("Returns the bytes of text in UTF8."),
		def("convert_from", sig{tBytea, tText, tText}, build2(convertUTF8)).doc("Reads bytes as text in UTF8."),
		def("get_byte", sig{tBytea, tInt4, tInt4}, try2(getByte)).doc("Returns the byte at an index from 0."),
		def("set_byte", sig{tBytea, tInt4, tInt4, tBytea}, build3(setByte)).doc("Replaces the byte at an index from 0."),
		def("to_hex", sig{tInt4, tText}, build1(func(dst []byte, n int64) ([]byte, error) { return strconv.AppendUint(dst, uint64(uint32(n)), 16), nil })).
			total().doc("Writes an integer in hex."),
		def("to_hex", sig{tInt8, tText}, build1(func(dst []byte, n int64) ([]byte, error) { return strconv.AppendUint(dst, uint64(n), 16), nil })).total(),
	)
}

func appendMD5(dst, s []byte) ([]byte, error) {
	sum := md5.Sum(s)
	return hex.AppendEncode(dst, sum[:]), nil
}

func named(name []byte, want string) bool { return bytes.EqualFold(name, []byte(want)) }

func unknownEncoding(name []byte) error {
	return sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "unrecognized encoding: %.50q", name).WithHint("Use hex, base64 or escape.")
}

func encodeBytes(dst, s, encoding []byte) ([]byte, error) {
	const bytesPerLine = 57
	switch {
	case named(encoding, "hex"):
		return hex.AppendEncode(dst, s), nil
	case named(encoding, "base64"):
		for line := range slices.Chunk(s, bytesPerLine) {
			if dst = base64.StdEncoding.AppendEncode(dst, line); len(line) == bytesPerLine {
				dst = append(dst, '\n')
			}
		}
		return dst, nil
	case named(encoding, "escape"):
		return appendEscapedBytes(dst, s), nil
	}
	return nil, unknownEncoding(encoding)
}

func appendEscapedBytes(dst, s []byte) []byte {
	for _, c := range s {
		switch {
		case c == 0 || c >= 0x80:
			dst = append(dst, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		case c == '\\':
			dst = append(dst, c, c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}

func decodeBytes(dst, s, encoding []byte) ([]byte, error) {
	switch {
	case named(encoding, "hex"):
		return types.DecodeHex(dst, s)
	case named(encoding, "base64"):
		if bytes.ContainsAny(s, " \t") {
			s = slices.DeleteFunc(slices.Clone(s), func(c byte) bool { return c == ' ' || c == '\t' })
		}
		dst, err := base64.StdEncoding.AppendDecode(dst, s)
		if err != nil {
			return nil, errorf(sql.InvalidParameterValue, "%v", err)
		}
		return dst, nil
	case named(encoding, "escape"):
		return types.DecodeEscaped(dst, s)
	}
	return nil, unknownEncoding(encoding)
}

func convertUTF8(dst, s, encoding []byte) ([]byte, error) {
	if !named(encoding, "utf8") && !named(encoding, "utf-8") {
		return nil, sql.Errorf(sql.FeatureNotSupported, sql.NoPos, "encoding %.50q is not supported", encoding).WithHint("Use UTF8.")
	}
	return append(dst, s...), types.CheckText(s)
}

func getByte(s []byte, index int64) (int64, error) {
	if index < 0 || index >= int64(len(s)) {
		return 0, errorf(sql.ArraySubscriptError, "index %d out of valid range, 0..%d", index, len(s)-1)
	}
	return int64(s[index]), nil
}

func setByte(dst, s []byte, index, b int64) ([]byte, error) {
	if _, err := getByte(s, index); err != nil {
		return nil, err
	}
	return append(append(append(dst, s[:index]...), byte(b)), s[index+1:]...), nil
}
