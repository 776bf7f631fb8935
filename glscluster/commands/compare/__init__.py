"""`compare`: methods on equal terms, with the statistics, tables and plots of a paper."""
