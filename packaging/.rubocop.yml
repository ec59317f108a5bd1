# Homebrew's own style.
AllCops:
  NewCops: disable
  SuggestExtensions: false
Style/StringLiterals:
  EnforcedStyle: double_quotes
Style/WordArray:
  EnforcedStyle: brackets
