package wire

// Of returns how many of a key's owners l asks for, or zero if l is no level.
func (l Level) Of(owners int) int {
	switch l {
	case Level_ONE:
		return 1
	case Level_QUORUM:
		return owners/2 + 1
	case Level_ALL:
		return owners
	}
	return 0
}
