AllCops:
  TargetRubyVersion: 2.7
  NewCops: disable
  SuggestExtensions: false
Metrics:
  Enabled: false
