"""What people read: the SQL port, the web pages and the reports."""
