package children

const NoVersion = noVersion
