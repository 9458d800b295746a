//! The native half of the `arrears` Python package.
