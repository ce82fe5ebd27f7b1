package types

import (
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone database

	"freshet/sql"
)

const (
	maxZoneNameBytes = 255
	// maxZoneHours bounds an offset, which Clock relies on to be under a day.
	maxZoneHours = 23
)

// LoadZone returns the time zone that PostgreSQL knows by name, as SET TIME
// ZONE reads it: a bare number counts hours east of Greenwich, while the offset
// of a POSIX name such as UTC+3 or +03:00 counts west. The zone's String loads
// the same zone again.
func LoadZone(name string) (*time.Location, error) {
	if hours, err := strconv.ParseFloat(name, 64); err == nil && math.Abs(hours) < maxZoneHours+1 {
		return FixedZone(int64(hours * 3600)), nil
	}
	if zone := namedZone(name); zone != nil {
		return zone, nil
	}
	return LookupZone(name)
}

// LookupZone returns a time zone as AT TIME ZONE and timestamps name it. Unlike
// in LoadZone, CET is the abbreviation and has no summer time, and a bare
// number is a POSIX offset.
func LookupZone(name string) (*time.Location, error) {
	zone := abbreviatedZones()[strings.ToUpper(name)]
	if zone == nil {
		zone = namedZone(name)
	}
	if zone == nil {
		zone = posixZone(strings.ToUpper(name))
	}
	if zone == nil {
		return nil, sql.Errorf(sql.InvalidParameterValue, sql.NoPos, "time zone %s not recognized", quoteInput([]byte(name))).
			WithHint("Use a name such as Europe/Berlin or UTC.")
	}
	return zone, nil
}

// FixedZone returns the zone that is always seconds east of Greenwich, which is
// less than a day, under the name that PostgreSQL gives it.
func FixedZone(seconds int64) *time.Location {
	east := AppendZoneOffset(nil, seconds*MicrosPerSecond)
	west := "-"
	if seconds < 0 {
		west = "+"
	}
	return posixZone(fmt.Sprintf("<%s>%s%s", east, west, east[1:]))
}

// namedZones holds the zones loaded so far by lower-case name, so the database
// bounds its size.
var namedZones sync.Map

var zoneWord = regexp.MustCompile(`[a-z]+`)

// zoneSpellings are the words in the names of zones that are not just capitalised.
var zoneSpellings = strings.Fields(`ACT au BajaNorte BajaSur CDT CET CHAT ComodRivadavia CST DeNoronha
	DumontDUrville EasterIsland EDT EET es EST GB GMT HST IN LHI McMurdo MDT MET MST NSW NZ of PDT PRC PST
	ROC ROK SU UCT US UTC WET`)

func namedZone(name string) *time.Location {
	name = strings.ToLower(name)
	if zone, ok := namedZones.Load(name); ok {
		return zone.(*time.Location)
	}
	// Package time would take these for the machine's zone, or for paths.
	if name == "" || name == "local" || len(name) > maxZoneNameBytes || strings.Contains(name, ".") || strings.Contains(name, "//") {
		return nil
	}
	zone, err := time.LoadLocation(zoneWord.ReplaceAllStringFunc(name, spellZoneWord))
	if err != nil {
		return nil
	}
	namedZones.Store(name, zone)
	return zone
}

func spellZoneWord(word string) string {
	for _, spelling := range zoneSpellings {
		if strings.EqualFold(word, spelling) {
			return spelling
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

const (
	posixName   = `(?:[A-Z]{3,}|<[^<>]+>)`
	posixOffset = `[+-]?(?:[01]?\d|2[0-3])(?::[0-5]?\d){0,2}`
	posixRule   = `,(?:M(?:[1-9]|1[0-2])\.[1-5]\.[0-6]|J?(?:[1-9]\d?|[12]\d\d|3[0-5]\d|36[0-5]))(?:/[+-]?\d\d?(?::[0-5]?\d){0,2})?`
)

var posixPattern = regexp.MustCompile(`^(` + posixName + `?)` + posixOffset +
	`(?:` + posixName + `(?:` + posixOffset + `)?(?:` + posixRule + posixRule + `)?)?$`)

// posixZone reads a POSIX TZ string, or returns nil.
func posixZone(name string) *time.Location {
	if len(name) > maxZoneNameBytes {
		return nil
	}
	switch match := posixPattern.FindStringSubmatch(name); {
	case match == nil:
		return nil
	case match[1] == "":
		return ruleZone(name, "<>"+name)
	}
	return ruleZone(name, name)
}

// ruleZone hands a POSIX rule to package time in the one form that it takes: as
// the footer of a zone file (RFC 8536) with no transitions.
func ruleZone(name, rule string) *time.Location {
	block := append([]byte("TZif2"), make([]byte, 15+4*4)...)
	block = binary.BigEndian.AppendUint32(block, 1) // one local time type
	block = binary.BigEndian.AppendUint32(block, 1) // one byte of abbreviations
	block = append(block, make([]byte, 6+1)...)
	zone, err := time.LoadLocationFromTZData(name, fmt.Appendf(nil, "%s%s\n%s\n", block, block, rule))
	if err != nil {
		panic("zone file is malformed: " + err.Error())
	}
	return zone
}

// zoneAbbreviations lists the common abbreviations by minutes east of
// Greenwich, with the meanings that PostgreSQL gives them by default. Those whose
// offset has changed over the years, such as MSK, are left out.
var zoneAbbreviations = map[int]string{
	-600: "HST", -540: "AKST", -480: "PST AKDT", -420: "MST PDT", -360: "CST MDT", -300: "EST CDT COT PET",
	-240: "AST EDT BOT", -210: "NST", -180: "ADT BRT UYT", -150: "NDT", -120: "BRST", -60: "AZOT",
	0: "GMT UCT UT UTC WET Z ZULU", 60: "BST CET MET MEZ WAT", 120: "CEST EET IST MEST MESZ SAST",
	180: "EAT EEST IDT", 240: "MSD MUT", 270: "AFT", 300: "PKT UZT", 345: "NPT", 360: "BDT", 390: "MMT",
	420: "ICT", 480: "AWST HKT MYT PHT", 540: "JST KST", 570: "ACST", 600: "AEST", 630: "ACDT",
	660: "AEDT", 720: "NZST FJT", 780: "NZDT",
}

var abbreviatedZones = sync.OnceValue(func() map[string]*time.Location {
	zones := map[string]*time.Location{"SGT": namedZone("Asia/Singapore")}
	for minutes, names := range zoneAbbreviations {
		for name := range strings.FieldsSeq(names) {
			zones[name] = posixZone(fmt.Sprintf("<%s>%s", name, AppendZoneOffset(nil, int64(-minutes)*MicrosPerMinute)))
		}
	}
	zones["UTC"] = time.UTC
	return zones
})

// AppendZoneOffset appends an offset east of Greenwich as +hh[:mm[:ss]].
func AppendZoneOffset(dst []byte, micros int64) []byte {
	sign, seconds := byte('+'), micros/MicrosPerSecond
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	dst = AppendPadded(append(dst, sign), seconds/3600, 2)
	if seconds%3600 != 0 {
		dst = AppendPadded(append(dst, ':'), seconds/60%60, 2)
	}
	if seconds%60 != 0 {
		dst = AppendPadded(append(dst, ':'), seconds%60, 2)
	}
	return dst
}
