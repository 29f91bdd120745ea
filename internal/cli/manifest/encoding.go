package manifest

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Joining files with cat leaves byte-order marks at the start of later lines.
var tidy = strings.NewReplacer("\r\r\n", "\n", "\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\n", "\n", "\r", "\n")

// decodeText returns data as UTF-8 with LF line ends and no byte-order mark.
func decodeText(data []byte) (string, *Error) {
	if bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")) || bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")) {
		return "", errorAt(1, "the file is UTF-32; save it as UTF-8")
	}
	text := string(data)
	if order := utf16Order(data); order != nil {
		var err *Error
		if text, err = decodeUTF16(data, order); err != nil {
			return "", err
		}
	}
	// DOS tools end a file with Ctrl-Z.
	text = tidy.Replace(strings.TrimSuffix(strings.TrimLeft(text, "\ufeff"), "\x1a"))
	line := 1
	for i, r := range text {
		switch {
		case r == '\n':
			line++
		case r == utf8.RuneError && !strings.HasPrefix(text[i:], "\ufffd"):
			return "", errorAt(line, "byte 0x%02X is not UTF-8; save the file as UTF-8", text[i])
		case r < ' ' && r != '\t':
			return "", errorAt(line, "control character %U is not allowed in YAML or JSON; is this a text file?", r)
		}
	}
	return text, nil
}

// utf16Order returns nil unless data is UTF-16. Without a byte-order mark, the
// zero half of the first ASCII character tells.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return binary.BigEndian
	case len(data) < 2:
		return nil
	case data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, *Error) {
	var text strings.Builder
	line := 1
	for len(data) >= 2 {
		r := rune(order.Uint16(data))
		data = data[2:]
		if utf16.IsSurrogate(r) {
			var low rune
			if len(data) >= 2 {
				low, data = rune(order.Uint16(data)), data[2:]
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return "", errorAt(line, "the UTF-16 text holds half of a surrogate pair")
			}
		}
		if r == '\n' {
			line++
		}
		text.WriteRune(r)
	}
	if len(data) != 0 {
		return "", errorAt(line, "the UTF-16 text ends in the middle of a character")
	}
	return text.String(), nil
}
