package parse

import "freshet/sql/parse/lex"

// IsBareLabel reports whether a word can name an output column without AS.
func IsBareLabel(word string) bool { return isBareLabel(&lex.Token{Kind: lex.Word, Text: word}) }
