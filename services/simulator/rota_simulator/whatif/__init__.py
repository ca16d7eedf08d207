"""What-if: a log's own history, run again under the old setting and a new one."""
