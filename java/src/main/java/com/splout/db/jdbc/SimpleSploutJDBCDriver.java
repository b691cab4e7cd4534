package com.splout.db.jdbc;

import keyway.jdbc.KeywayDriver;

/** Keyway's driver, under the class name that programs written for Splout SQL load. */
public final class SimpleSploutJDBCDriver extends KeywayDriver {
    /** Makes a driver. */
    public SimpleSploutJDBCDriver() {}
}
